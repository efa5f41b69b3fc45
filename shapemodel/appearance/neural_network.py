"""An ensemble of small multilayer perceptrons that predict the location and scale of a Laplace distribution."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shapemodel.geometry.arrays import Array, Indices

BATCH_SIZE = 256
_HIDDEN_SIZES = (96, 48)
LAYER_COUNT = len(_HIDDEN_SIZES) + 1
_LEARNING_RATE = 4e-3  # of AdamW at the first step; it decays linearly to zero
_WEIGHT_DECAY = 0.1
_MOMENT_DECAYS = (0.9, 0.99)
_EPSILON = 1e-8
_LOG_SCALE_RANGE = (-3.0, 2.0)  # keeps the loss finite on noiseless data and far outside the training distribution


class NetworkEnsemble(NamedTuple):
    """k networks with rectified linear hidden layers.

    Attributes
    ----------
    layers : tuple of (k, input_size + 1, output_size) arrays
        The last row of each matrix is the bias.
    """

    layers: tuple[Array, ...]

    def predict_distribution(self, inputs: Array) -> tuple[Array, Array]:
        """Predict locations and scales, each `(m,)`, for `inputs`, `(m, input_size)`, averaged over the networks."""
        outputs = self.compute_activations(inputs)[-1].astype(float)
        return outputs[..., 0].mean(axis=0), np.exp(outputs[..., 1].clip(*_LOG_SCALE_RANGE)).mean(axis=0)

    def select_network(self, index: int) -> NetworkEnsemble:
        return NetworkEnsemble(tuple(layer[index : index + 1] for layer in self.layers))

    def compute_activations(self, inputs: Array) -> list[Array]:
        """Return `inputs`, `([k,] m, input_size)`, followed by each layer's output `(k, m, output_size)`."""
        activations = [inputs]
        for layer in self.layers:
            outputs = activations[-1] @ layer[:, :-1]
            outputs += layer[:, -1:]
            activations.append(outputs if layer is self.layers[-1] else np.maximum(outputs, 0, out=outputs))
        return activations

    def compute_gradients(self, inputs: Array, targets: Array) -> list[Array]:
        """Backpropagate the mean Laplace loss of `inputs`, `(k, m, input_size)`, and `targets`, `(k, m)`.

        Each sample's loss `|location − target| / scale + log scale` has the constant weight `√scale`, so that hard
        samples still train the location.
        """
        *activations, outputs = self.compute_activations(inputs)
        residuals, scales = outputs[..., 0] - targets, np.exp(outputs[..., 1].clip(*_LOG_SCALE_RANGE))
        gradient = np.stack([np.sign(residuals) / scales, 1 - np.abs(residuals) / scales], axis=-1)
        gradient *= np.sqrt(scales)[..., None] / targets.shape[1]
        gradients = []
        for layer, activation in zip(self.layers[::-1], activations[::-1], strict=True):
            gradients.append(np.concatenate([activation.mT @ gradient, gradient.sum(axis=1, keepdims=True)], axis=1))
            if activation is not inputs:
                gradient = gradient @ layer[:, :-1].mT
                gradient *= activation > 0
        return gradients[::-1]


def train_ensemble(
    inputs: Array, targets: Array, training_indices: list[Indices], step_count: int, rng: np.random.Generator
) -> NetworkEnsemble:
    """Train one network by AdamW on each of the `training_indices` into `inputs`, `(s, p)`, and `targets`, `(s,)`."""
    layers = []
    for input_size, output_size in pairwise([inputs.shape[1], *_HIDDEN_SIZES, 2]):
        size = len(training_indices), input_size + 1, output_size
        layers.append(rng.normal(0, input_size**-0.5, size).astype(np.float32))
    ensemble = NetworkEnsemble(tuple(layers))
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    batches = np.stack([rng.choice(indices, (step_count, BATCH_SIZE)) for indices in training_indices], axis=1)
    first_decay, second_decay = _MOMENT_DECAYS
    for step, batch in enumerate(batches, 1):
        rate = _LEARNING_RATE * (1 - (step - 1) / step_count)
        corrected_rate = rate * (1 - second_decay**step) ** 0.5 / (1 - first_decay**step)
        gradients = ensemble.compute_gradients(inputs[batch], targets[batch])
        for layer, gradient, (first_moment, second_moment) in zip(layers, gradients, moments, strict=True):
            first_moment += (1 - first_decay) * (gradient - first_moment)
            second_moment += (1 - second_decay) * (gradient * gradient + _EPSILON**2 - second_moment)
            layer *= 1 - rate * _WEIGHT_DECAY
            layer -= corrected_rate * first_moment / np.sqrt(second_moment)
    return ensemble
