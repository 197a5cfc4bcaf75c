"""Losses and layers, each written once against the array API."""
