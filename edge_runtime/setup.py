from setuptools import setup

setup(
    cffi_modules=["build_native.py:builder"],
    # One wheel then serves every Python that Raspberry Pi OS has shipped since 3.11.
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
