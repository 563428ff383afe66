# The suites on other releases of Debian. These need root, or sudo; tests/distros/enter.sh says where the systems go.
#
#   make test-distros       `make demo` and `make test` on Debian 13 and testing, as an ordinary user
#   make test-newest-libc   on testing, only the suites that depend on the C library

ENTER := tests/distros/enter.sh
RELEASES := trixie testing
LIBC_SUITES := walk leaks hidden_pointers record run_ program_snapshots capture doctor

.PHONY: test-distros test-newest-libc $(RELEASES:%=test-on-%)
test-distros: $(RELEASES:%=test-on-%)

$(RELEASES:%=test-on-%): test-on-%:
	$(ENTER) --root $* deploy/install-deps.sh test
	$(ENTER) $* make demo
	$(ENTER) $* make test ONLY='$(ONLY)'

test-newest-libc:
	$(MAKE) --no-print-directory test-on-testing ONLY='$(LIBC_SUITES)'
