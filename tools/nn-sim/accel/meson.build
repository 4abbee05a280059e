# SPDX-License-Identifier: Apache-2.0

# Programs that list /dev/accel are shown this folder instead.
configure_file(output: 'accel0', configuration: {}, install_dir: sim_install_dir / 'accel',
               install_tag: 'bin')
