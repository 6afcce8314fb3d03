from vidlab.cli import main

raise SystemExit(main())
