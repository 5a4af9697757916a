"""A classifier with one hidden layer, trained with momentum in single precision."""

# mypy: allow-untyped-defs, allow-untyped-calls

STEPS = 4
USES_BLAS = True
INPUTS, HIDDEN, CLASSES = 32, 64, 10


def setup(n, rng):
    samples = n // HIDDEN
    x = rng.standard_normal((samples, INPUTS), "float32")
    w1 = 0.2 * rng.standard_normal((INPUTS, HIDDEN), "float32")
    w2 = 0.2 * rng.standard_normal((HIDDEN, CLASSES), "float32")
    return x, x[:, :CLASSES].argmax(axis=1), w1, w2


def softmax(np, scores):
    e = np.exp(scores - scores.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def run(np, steps, x, labels, w1, w2):
    w1, w2 = w1.copy(), w2.copy()
    b1, b2 = np.zeros(HIDDEN, "float32"), np.zeros(CLASSES, "float32")
    parameters = [w1, b1, w2, b2]
    velocities = [np.zeros_like(p) for p in parameters]
    rows, losses = np.arange(len(x)), []
    for _ in range(steps):
        hidden = np.tanh(x @ w1 + b1)
        error = softmax(np, hidden @ w2 + b2)
        losses.append(-np.log(error[rows, labels]).mean())
        error[rows, labels] -= 1
        error /= len(x)
        back = (error @ w2.T) * (1 - hidden**2)
        gradients = [x.T @ back, back.sum(axis=0), hidden.T @ error, error.sum(axis=0)]
        for p, v, g in zip(parameters, velocities, gradients, strict=True):
            v *= 0.9
            v -= 0.1 * g
            p += v
    return [*parameters, np.stack(losses)]
