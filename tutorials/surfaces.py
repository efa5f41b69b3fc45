# %% [markdown]
# # Surfaces
#
# Meshes go through the same steps as curves. These are synthetic; `sm.read_shapes("meshes/")` reads a directory of
# PLY, STL or OBJ files, or of label volumes.

# %%
import numpy as np

import shapemodel as sm

*examples, held_out = sm.datasets.knobbed_surfaces(7, resolution=500).values()

# %% [markdown]
# A template is registered to every mesh, in any pose. For each specimen, `quality` has the mean distance from the
# result to the input ("gap") and the fraction of flipped triangles.

# %%
correspondence = sm.correspond(examples, n_points=500, progress=True)
print({name: values.round(3).tolist() for name, values in correspondence.quality.items()})

model = sm.build_model(correspondence, rank=40)
print(model)
sm.plot.modes(model).figure.savefig("modes.png")

# %% [markdown]
# Rotate a held-out specimen, remove a quarter of its vertices, and complete the fragment with the model.

# %%
held_out = held_out.with_points(held_out.points @ np.array([[0, 0.6, 0.8], [1, 0, 0], [0, 0.8, -0.6]]))
heights = held_out.points[:, 2]
fragment = held_out.select_vertices(np.flatnonzero(heights > np.quantile(heights, 0.25)))

posterior = sm.fit(model, sm.PointLikelihood(fragment), rng=0)
print(posterior)
print("Volume: {:.0f} to {:.0f}".format(*posterior.interval("volume")))
sm.plot.posterior(posterior).figure.savefig("fit.png")

# %% [markdown]
# `mean.ply` in the output directory stores the band's half-width as a vertex value, which any mesh viewer can colour.
# The `.h5` file is in the Statismo format, which Scalismo reads.

# %%
sm.write_posterior("completed", posterior)
sm.save_model("pebbles.h5", model)
