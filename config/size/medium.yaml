# @package _global_
# The defaults, or the experiment file's own sizes.
{}
