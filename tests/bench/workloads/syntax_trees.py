# Parses the top level of Python's own library and keeps the trees. Then it prints "ready" and waits for a byte.
import ast
import pathlib
import sys

trees = [ast.parse(path.read_bytes()) for path in sorted(pathlib.Path(ast.__file__).parent.glob("*.py"))]
print("ready", flush=True)
sys.stdin.read(1)
