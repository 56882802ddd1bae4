"""The early fusion: a small 3-D network on a person's maps, joined along their depth."""

import io
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch
from torch import nn

from imbalmed_core.files import write_file

_BATCH, _LEARNING_RATE = 4, 0.001
Weights = dict[str, np.ndarray]


def device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


class Network(nn.Sequential):
    def __init__(self, shape: tuple[int, ...], classes: int) -> None:
        def block(inputs: int, outputs: int) -> list[nn.Module]:
            convolution = nn.Conv3d(inputs, outputs, 3, padding=1)
            return [
                convolution,
                nn.BatchNorm3d(outputs),
                nn.ReLU(),
                nn.MaxPool3d(2),
                nn.Dropout(0.2),
            ]

        super().__init__(*block(1, 8), *block(8, 16), nn.Flatten())
        self.last = nn.Linear(16 * int(np.prod(np.array(shape) // 4)), classes)
        nn.init.zeros_(self.last.weight)
        # Adam moves each of these many weights alike, which at full scale would overshoot.
        self.last.register_forward_pre_hook(lambda layer, x: x[0] / layer.in_features**0.35)
        self.to(device(), memory_format=torch.channels_last_3d)  # type: ignore[call-overload, unused-ignore]

    @staticmethod
    def tensor(maps: Iterable[np.ndarray]) -> torch.Tensor:
        return torch.tensor(np.array([*maps], np.float32)[:, None], device=device())

    @torch.inference_mode()
    def chances(self, maps: Iterable[np.ndarray]) -> np.ndarray:
        self.eval()
        return np.concatenate([self(self.tensor([each])).softmax(1).cpu().numpy() for each in maps])

    def evidence(self, maps: np.ndarray) -> np.ndarray:
        """What each voxel adds to the odds against the mildest stage (integrated gradients)."""
        steps = self.eval().tensor(share * maps for share in (0.125, 0.375, 0.625, 0.875))
        scores = self(steps.requires_grad_())
        (slopes,) = torch.autograd.grad((scores[:, 1:].logsumexp(1) - scores[:, 0]).sum(), steps)
        return slopes.mean((0, 1)).cpu().numpy() * maps

    @property
    def weights(self) -> Weights:
        return {name: each.cpu().numpy() for name, each in self.state_dict().items()}

    def holding(self, weights: Weights) -> "Network":
        self.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
        return self


def train(
    example: Callable[[int], np.ndarray],
    labels: np.ndarray,
    class_weights: np.ndarray,
    epochs: int,
    seed: int,
    checkpoint: Path,
    after_epoch: Callable[[Network, int], float],
) -> tuple[Network, list[float]]:
    """The network, and what `after_epoch` gave each time. It resumes from `checkpoint`."""
    torch.manual_seed(seed)
    network = Network(example(0).shape, len(class_weights))
    optimiser = torch.optim.Adam(network.parameters(), _LEARNING_RATE)
    curve: list[float] = []
    if checkpoint.exists():
        of_network, of_optimiser, curve = torch.load(checkpoint, device(), weights_only=True)
        network.load_state_dict(of_network)
        optimiser.load_state_dict(of_optimiser)
    targets = torch.tensor(labels, device=device())
    weights = torch.tensor(class_weights, dtype=torch.float32, device=device())[targets]
    for epoch in range(len(curve), epochs):
        torch.manual_seed(seed + 1 + epoch)
        network.train()
        for rows in torch.randperm(len(labels)).split(_BATCH):
            scores = network(network.tensor(map(example, rows.tolist())))
            losses = nn.functional.cross_entropy(scores, targets[rows], reduction="none")
            optimiser.zero_grad()
            (losses * weights[rows]).mean().backward()
            optimiser.step()
        curve.append(after_epoch(network, epoch))
        torch.save([network.state_dict(), optimiser.state_dict(), curve], packed := io.BytesIO())
        write_file(checkpoint, packed.getvalue())
    return network, curve
