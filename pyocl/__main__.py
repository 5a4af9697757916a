"""``python -m pyocl`` is the ``pyocl`` command."""

from pyocl.cli import main

raise SystemExit(main())
