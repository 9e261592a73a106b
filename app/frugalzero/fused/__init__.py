"""The compact network on vectors, computed by NumPy and Numba on the memory of torch's weights.

Its layers are so small that torch spends most of its time between the operations. The tests hold
every result here, and every gradient, to what the torch modules give.
"""
