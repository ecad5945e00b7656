import sys
from pathlib import Path

# "python -m" looks in the current folder first, where a campaign's csv.py would replace Python's.
if sys.path[0] == str(Path.cwd()):
    sys.path.append(sys.path.pop(0))

from sondage.cli.main import main

main()
