"""Readers and writers of shapes, landmarks, images and models."""
