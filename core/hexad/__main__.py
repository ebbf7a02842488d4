from hexad.cli import main

raise SystemExit(main())
