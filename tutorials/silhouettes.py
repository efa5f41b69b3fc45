# %% [markdown]
# # Fit a surface to silhouettes
#
# Two calibrated masks, such as segmented radiographs, determine a surface in world coordinates without an initial pose.

# %%
import numpy as np
from scipy.spatial.transform import Rotation

import shapemodel as sm

held_out, *examples = sm.datasets.knobbed_surfaces(21, resolution=400, rng=0).values()
model = sm.build_model(examples, corresponded=True)

rotation = Rotation.from_euler("xyz", [40, -70, 20], degrees=True).as_matrix()
truth = held_out.with_points((held_out.points - held_out.points.mean(axis=0)) @ rotation.T)

# %% [markdown]
# A view is a 3 × 4 projection matrix or a `Camera`. These two look at the origin from directions 90° apart.

# %%
cameras = [
    sm.Camera(focal=400, centre=(100, 100), pose=sm.Pose(axes, np.array([0, 0, 8 * truth.radius])))
    for axes in Rotation.from_euler("y", [[0], [90]], degrees=True).as_matrix()
]
masks = [sm.render_silhouette(truth, camera, (200, 200)) for camera in cameras]

posterior = sm.fit(model, sm.SilhouetteLikelihood(masks, cameras), rng=0)
print(posterior)
print("90% interval of the volume:", np.round(posterior.interval("volume")))
sm.plot.silhouettes(posterior).figure.savefig("silhouettes.png")

# %% [markdown]
# ## Your own renderer
#
# Any function from a shape's points to an image becomes a likelihood through `SynthesisLikelihood`. This one imitates
# a coarse radiograph of a thin shell: each vertex adds a Gaussian spot. It has no gradient, so the sampler needs few
# modes, and a pose that is known or given as `start=`.

# %%
pixel_centres = np.arange(10, 200, 20)


def render_radiograph(points):
    columns, rows = np.exp(-(((cameras[0](points).T[..., None] - pixel_centres) / 15) ** 2))
    return rows.T @ columns


small_model, noise = model.truncate(3), 0.1
true_coefficients = np.array([1.0, -0.5, 0.8])
radiograph = render_radiograph(posterior.pose(small_model.instance(true_coefficients).points))
radiograph += np.random.default_rng(0).normal(0, noise, radiograph.shape)

likelihood = sm.SynthesisLikelihood(render_radiograph, radiograph, noise)
coefficients = sm.fit(small_model, likelihood, pose=posterior.pose, rng=0).chains.coefficients
print("True coefficients:", true_coefficients, "posterior mean:", coefficients.mean(axis=(0, 1)).round(2))
