# %% [markdown]
# # Complete a fragment
#
# A broken specimen gives part of an outline, with no landmarks and in no particular pose. The fit finds the
# correspondence of that part, and the posterior distribution of the rest.

# %%
import numpy as np

import shapemodel as sm

shapes = list(sm.datasets.load_trilobites().shapes.values())
model = sm.build_model(shapes[::5])

# %% [markdown]
# Remove a third of a specimen that is not among the examples, and apply a similarity transform to the rest.

# %%
pose = sm.Pose(np.array([[0.8, -0.6], [0.6, 0.8]]), np.array([40.0, 10.0]), scale=3.0)
truth = shapes[101].with_points(pose(shapes[101].points))
fragment = truth.points[len(truth) // 12 : 3 * len(truth) // 4]

# %% [markdown]
# The points may also come in any order, with gaps, or with some outliers.

# %%
posterior = sm.fit(model, sm.PointLikelihood(fragment), rng=0)
print(posterior)
sm.plot.posterior(posterior, truth=truth).figure.savefig("fragment.png")

# %% [markdown]
# Flags qualify the result: whether the chains converged, whether the model explains the points, and whether another
# placement is also probable. Each problem also issues a warning.

# %%
print(f"converged: {posterior.converged}, poor fit: {posterior.poor}, ambiguous: {posterior.ambiguous}")
lower, upper = posterior.interval("length")
print(f"90% interval of the perimeter: {lower:.1f} to {upper:.1f}; true value: {truth.measure:.1f}")
sm.plot.traces(posterior).figure.savefig("traces.png")
