# These need hosts that take long to install or start. They run when named, as by `make test-hosts`.
collect_ignore = ["servers", "slow"]
