from setuptools import setup

setup(cffi_modules=["edge_runtime/build_native.py:builder"])
