"""Minimum Coulomb energy on the sphere, using only the standard library.

The modules in `catalogue.SOURCES` are also concatenated into one file for the task. They use only
the imports and names that the task allows, and no two of them define the same name.
"""
