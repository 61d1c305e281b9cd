# These need hosts that take long to install or compile. They run when named, as by `make test-hosts`.
collect_ignore = ["slow"]
