"""Stands in for the KFP SDK. A pipeline's function returns the compiled document itself."""
import yaml


class Compiler:
    def compile(self, pipeline_func, package_path):
        with open(package_path, "w") as file:
            yaml.safe_dump(pipeline_func(), file)
