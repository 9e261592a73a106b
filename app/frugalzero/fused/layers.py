"""Torch's layers again, each with its backward pass.

A layer may overwrite what it is given, unless it is a `Linear`. With a tape, it leaves there a
function from the gradient of its output to that of its input, which may overwrite the former.
"""

from collections.abc import Callable

import numpy as np
from torch import Tensor, nn

from frugalzero.fused import kernels
from frugalzero.model.layers import Residual
from frugalzero.spec import Array

Tape = list[Callable[[Array], Array]]
Layer = Callable[[Array, Tape | None], Array]
Gradients = dict[Tensor, Array]  # by parameter; backward passes add to them


def back(tape: Tape, gradient: Array) -> Array:
    for step in reversed(tape):
        gradient = step(gradient)
    return gradient


def view(tensor: Tensor) -> Array:
    return tensor.detach().numpy()


def mirror(module: nn.Module, gradients: Gradients) -> Layer:
    match module:
        case nn.Sequential():
            return chain(*(mirror(each, gradients) for each in module))
        case Residual():
            return _residual(mirror(module.body, gradients))
        case nn.Linear():
            return linear(module, gradients)
        case nn.LayerNorm():
            return _layer_norm(module, gradients)
        case nn.Hardswish():
            return _hardswish
        case nn.ReLU():
            return relu
    raise TypeError(f"{module} has no fused form.")


def chain(*layers: Layer) -> Layer:
    def forward(x: Array, tape: Tape | None) -> Array:
        for layer in layers:
            x = layer(x, tape)
        return x

    return forward


def _residual(body: Layer) -> Layer:
    def forward(x: Array, tape: Tape | None) -> Array:
        inner: Tape = []
        out = body(x.copy(), None if tape is None else inner)
        out += x
        if tape is not None:
            tape.append(lambda gradient: gradient + back(inner, gradient))
        return out

    return forward


def linear(module: nn.Linear | nn.Conv2d, gradients: Gradients, first: bool = False) -> Layer:
    """Nothing needs the gradient of the `first` layer's input, so its tape stops short.

    A convolution takes each patch as a row.
    """
    offsets = module.bias
    assert offsets is not None
    weight, bias = view(module.weight.view(len(module.weight), -1)), view(offsets)

    def forward(x: Array, tape: Tape | None) -> Array:
        out: Array = np.dot(x, weight.T)
        kernels.add_bias(out, bias)
        if tape is not None:
            tape.append(lambda gradient: backward(x, gradient))
        return out

    def backward(x: Array, gradient: Array) -> Array:
        gradients[module.weight] += np.dot(gradient.T, x).reshape(module.weight.shape)
        kernels.sum_rows(gradient, gradients[offsets])
        return gradient if first else np.asarray(np.dot(gradient, weight))

    return forward


def _layer_norm(module: nn.LayerNorm, gradients: Gradients) -> Layer:
    weight, bias, epsilon = view(module.weight), view(module.bias), module.eps

    def forward(x: Array, tape: Tape | None) -> Array:
        out, gains = np.empty_like(x), np.empty(len(x), np.float32)
        kernels.layer_norm(x, weight, bias, epsilon, out, gains)
        if tape is not None:
            tape.append(lambda gradient: backward(x, gains, gradient))
        return out

    def backward(normal: Array, gains: Array, gradient: Array) -> Array:
        kernels.sum_rows(gradient, gradients[module.bias])
        kernels.layer_norm_back(normal, gains, weight, gradient, gradients[module.weight])
        return gradient

    return forward


def _hardswish(x: Array, tape: Tape | None) -> Array:
    out = np.empty_like(x)
    kernels.hardswish(x, out)

    def backward(gradient: Array) -> Array:
        kernels.hardswish_back(x, gradient)
        return gradient

    if tape is not None:
        tape.append(backward)
    return out


def relu(x: Array, tape: Tape | None) -> Array:
    if tape is not None:
        tape.append(lambda gradient: gradient * (x > 0))
    return np.asarray(np.maximum(x, 0))
