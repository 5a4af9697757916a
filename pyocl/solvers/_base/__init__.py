"""What all solvers build on: protocols, operators and spaces of vectors."""
