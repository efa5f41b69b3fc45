"""The posterior of a shape given an observation: mode search, sampler selection and the result."""
