def pytest_addoption(parser):
    parser.addoption("--library", required=True, help="the path of libtensorflowlite_c.so")
    parser.addoption("--models", required=True, help="the folder of published models, beside npu/")
