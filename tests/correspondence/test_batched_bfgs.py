import numpy as np

from shapemodel.correspondence.batched_bfgs import minimise_rows


def test_each_row_reaches_its_minimum_independently_of_the_others(rng):
    minima, scales = rng.normal(size=(6, 4)), np.exp(rng.normal(size=(6, 4)))

    def minimise(selected):
        def compute_costs(variables, indices):
            residuals = (variables - minima[selected[indices]]) * scales[selected[indices]]
            costs = np.sqrt(1e-2 + np.vecdot(residuals, residuals))
            return costs, residuals * scales[selected[indices]] / costs[:, None]

        return minimise_rows(compute_costs, np.zeros((len(selected), 4)), np.tile(np.eye(4), (len(selected), 1, 1)))

    variables, costs = minimise(np.arange(6))
    np.testing.assert_allclose(variables, minima, atol=0.05)
    np.testing.assert_allclose(costs, 0.1, rtol=0.01)
    np.testing.assert_array_equal(minimise(np.array([4]))[0], variables[4:5])
