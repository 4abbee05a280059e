# SPDX-License-Identifier: Apache-2.0

# The build folder gets the package laid out as in a wheel, through links to its files.
subdir('linnet')
