# SPDX-License-Identifier: Apache-2.0

# Programs that list the driver's folder in sysfs are shown this one instead.
configure_file(output: 'npu', configuration: {}, install_dir: sim_install_dir / 'bound',
               install_tag: 'bin')
