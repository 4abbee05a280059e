# SPDX-License-Identifier: Apache-2.0

# Programs that list /dev/dri are shown this folder instead, if the simulated driver is there.
configure_file(output: 'renderD129', configuration: {}, install_dir: sim_install_dir / 'dri',
               install_tag: 'bin')
