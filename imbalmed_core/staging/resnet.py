"""ImageNet features of a map. The 2-D network reads seven fixed sections of the volume."""

import hashlib
from functools import cache

import numpy as np
import torch

from imbalmed_core.errors import InputError
from imbalmed_core.staging.cnn import device

# Axis and index at 2 mm: through both temporal lobes, the hippocampi and the ventricles.
_SECTIONS = ((0, 31), (0, 57), (1, 44), (1, 50), (1, 56), (2, 31), (2, 46))
_SIZE, _GAIN = 128, 4.0


class ResNet:
    def __init__(self, name: str) -> None:
        from transformers import ResNetModel, logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            try:  # The hub is asked only if the network is not on this machine yet.
                network = ResNetModel.from_pretrained(
                    name, use_safetensors=True, local_files_only=True
                )
            except OSError:
                network = ResNetModel.from_pretrained(name, use_safetensors=True)
        except (OSError, ValueError) as error:
            raise InputError(
                f"The ResNet {name} cannot be loaded. Check the connection to the Hugging Face "
                f"hub, "
                "or name a folder that holds it with --resnet."
            ) from error
        first = next(network.parameters()).detach().numpy()
        self.fingerprint = hashlib.sha256(first.tobytes()).hexdigest()[:16]
        self._network = network.eval().to(device())

    @torch.inference_mode()
    def features(self, fine: np.ndarray) -> np.ndarray:
        # The colour channels are three slices, 4 mm apart.
        slabs = [np.moveaxis(fine, axis, 0)[None, at - 2 : at + 3 : 2] for axis, at in _SECTIONS]
        pictures = [
            torch.nn.functional.interpolate(torch.tensor(s), _SIZE, mode="bilinear") for s in slabs
        ]
        found = self._network(_GAIN * torch.cat(pictures).to(device()))
        return found.pooler_output.flatten().cpu().numpy()


resnet_named = cache(ResNet)
