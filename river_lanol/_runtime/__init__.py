"""Tables, SIMD vectors, compiling, checks and saving. Only this touches Numba's internals."""
