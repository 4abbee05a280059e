# SPDX-License-Identifier: Apache-2.0
import sys

from linnet.race.command import main

if __name__ == "__main__":
    sys.exit(main())
