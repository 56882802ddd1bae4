"""Stored patients, visits, scans and models."""
