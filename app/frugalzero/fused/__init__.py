"""The compact network on vectors, computed by NumPy and Numba on the memory of torch's weights.

Its layers are so small that torch spends most of its time between the operations. The torch modules
are the definition: this is used only once `agreement` has seen it give what they give.
"""
