from ._core import Tensor
from ._gradients import _Tensors

def sgd_step(
    parameters: _Tensors,
    gradients: _Tensors,
    state: dict[str, Tensor],
    /,
    rate: float,
    *,
    momentum: float = 0.0,
    weight_decay: float = 0.0,
    nesterov: bool = False,
) -> None: ...
def adam_step(
    parameters: _Tensors,
    gradients: _Tensors,
    state: dict[str, Tensor],
    /,
    rate: float,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-08,
    weight_decay: float = 0.0,
) -> None: ...
def adamw_step(
    parameters: _Tensors,
    gradients: _Tensors,
    state: dict[str, Tensor],
    /,
    rate: float,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-08,
    weight_decay: float = 0.0,
) -> None: ...
def gradient_norm(gradients: _Tensors, /) -> Tensor: ...
def clip_gradients(gradients: _Tensors, /, max_norm: float) -> _Tensors: ...
