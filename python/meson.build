wheel_python = import('python').find_installation(pure: false)
wheel_python.install_sources(
  'linnet/__init__.py',
  'linnet/_c_api.py',
  'linnet/_delegate.py',
  'linnet/_model_file.py',
  'linnet/_paths.py',
  'linnet/_session.py',
  'linnet/_strings.py',
  'linnet/_tensor.py',
  'linnet/interpreter.py',
  'linnet/py.typed',
  subdir: 'linnet',
)

# A folder for each library that a user may put on LD_LIBRARY_PATH, so that one does not bring
# the other along.
library_dir = wheel_python.get_install_dir() / 'linnet/lib'
private_dir = library_dir / 'tflite'
program_dir = library_dir
notice_dir = wheel_python.get_install_dir() / 'linnet/third-party'
program_rpath = '$ORIGIN:$ORIGIN/tflite'
