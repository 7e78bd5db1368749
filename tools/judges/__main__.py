import sys

from judges.campaign import main

sys.exit(main())
