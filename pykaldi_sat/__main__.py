from pykaldi_sat.cli import main

raise SystemExit(main())
