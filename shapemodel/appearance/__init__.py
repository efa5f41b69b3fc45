"""Appearance models for images and volumes: training, detection, active shape search and boundary regression."""
