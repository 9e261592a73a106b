# @package _global_
# Wang et al. 2024. The recipe and the experiment decide everything.

algorithm: efficientzero_v2
