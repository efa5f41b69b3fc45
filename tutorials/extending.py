# %% [markdown]
# # Write a likelihood and a proposal
#
# Analysis by synthesis needs only the probability of the data, given a shape. Here the data are a caliper measurement
# of the width and an upper bound on the height.

# %%
from dataclasses import dataclass

import numpy as np

import shapemodel as sm
from shapemodel.sampling import CrankNicolson, Mixture, RandomWalk

model = sm.build_model(sm.datasets.hands(30), corresponded=True, rank=8)
pose = sm.Pose.identity(2)  # these data do not determine the pose, so the model's frame is used
width, height = np.ptp(model.mean.points, axis=0)

# %% [markdown]
# The simplest likelihood is a synthesis function, the observed value, and the standard deviation of the noise.

# %%
caliper = sm.SynthesisLikelihood(lambda points: np.ptp(points[:, 0]), observed=1.1 * width, noise=0.01 * width)

# %% [markdown]
# Any other likelihood is a class with one method, which evaluates a batch of shapes. `instances.points` has the shape
# `(batch, points, 2)`.


# %%
@dataclass
class HeightBound:
    max_height: float
    tolerance: float

    def log_density(self, instances):
        excess = np.maximum(np.ptp(instances.points[..., 1], axis=1) - self.max_height, 0)
        return -((excess / self.tolerance) ** 2) / 2


observations = [caliper, HeightBound(height, tolerance=0.01 * height)]
posterior = sm.fit(model, observations, pose=pose, rng=0)
print(posterior)

# %% [markdown]
# A proposal returns new states, and the Hastings term that corrects for its asymmetry. This one resamples one
# coefficient from its prior. Every proposed state is accepted or rejected, so an inefficient proposal costs time but
# does not change the posterior.


# %%
class ResampleCoefficient:
    def propose(self, states, guide, rng):
        column = rng.choice(np.arange(states.shape[1])[guide.density.blocks["shape"]])
        proposed = states.copy()
        proposed[:, column] = rng.standard_normal(len(states))
        return proposed, (proposed[:, column] ** 2 - states[:, column] ** 2) / 2


mixture = Mixture((ResampleCoefficient(), 1), (RandomWalk("shape"), 1), (CrankNicolson(), 2))
mixture_posterior = sm.fit(model, observations, pose=pose, proposal=mixture, rng=0)
print(mixture_posterior)

for result in (posterior, mixture_posterior):
    print("Relative width: {:.3f} to {:.3f}".format(*result.interval(lambda s: np.ptp(s.points[:, 0]) / width)))
