import numpy as np

from shapemodel.appearance.neural_network import NetworkEnsemble, train_ensemble


def test_gradients_match_finite_differences(rng):
    ensemble = NetworkEnsemble(tuple(rng.normal(0, 0.3, (2, *size)) for size in [(4, 6), (7, 5), (6, 2)]))
    inputs, targets = rng.normal(size=(2, 9, 3)), rng.normal(size=(2, 9))
    sample_weights = np.exp(ensemble.compute_activations(inputs)[-1][..., 1] / 2)
    directions = [1e-7 * rng.normal(size=layer.shape) for layer in ensemble.layers]

    def compute_loss(sign):
        layers = tuple(layer + sign * step for layer, step in zip(ensemble.layers, directions, strict=True))
        locations, log_scales = np.moveaxis(NetworkEnsemble(layers).compute_activations(inputs)[-1], -1, 0)
        return (sample_weights * (np.abs(locations - targets) / np.exp(log_scales) + log_scales)).mean(axis=1).sum()

    actual = sum(map(np.vdot, ensemble.compute_gradients(inputs, targets), directions, strict=True))
    np.testing.assert_allclose(actual, (compute_loss(1) - compute_loss(-1)) / 2, rtol=1e-5)


def test_training_recovers_location_and_scale_from_the_selected_samples(rng):
    inputs = rng.uniform(-1, 1, (8000, 2)).astype(np.float32)
    targets = rng.laplace(np.abs(inputs[:, 0]), 0.3 * np.exp(inputs[:, 1])).astype(np.float32)
    targets[6000:] = 100
    ensemble = train_ensemble(inputs, targets, [np.arange(6000)], 300, rng)
    locations, scales = ensemble.predict_distribution(inputs)
    assert np.abs(locations - np.abs(inputs[:, 0])).mean() < 0.05
    assert np.abs(np.log(scales / 0.3) - inputs[:, 1]).mean() < 0.1
