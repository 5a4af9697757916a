"""The special functions' OpenCL C, from which `scalar_math` picks. `xp.special` names them."""
