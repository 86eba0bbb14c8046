import sys

from cliquecut.cli import main

sys.exit(main())
