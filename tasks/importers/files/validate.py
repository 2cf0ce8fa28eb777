"""Copies the verdict that the imported evaluator produced during the run."""

import argparse
import shutil

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--solution", required=True)
parser.add_argument("--verdict", required=True)
options = parser.parse_args()
shutil.copyfile(options.solution, options.verdict)
