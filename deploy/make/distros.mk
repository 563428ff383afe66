# The suites on other releases of Debian. These need root, or sudo; tests/distros/enter.sh says where the systems go.
#
#   make test-distros       `make demo` and `make test` on Debian 13 and testing, as an ordinary user
#   make test-newest-libc   the suites that depend on the C library, built here and run on that of testing

ENTER := tests/distros/enter.sh
RELEASES := trixie testing
LIBC_RELEASE ?= testing
LIBC_SUITES := walk leaks hidden_pointers record run_ program_snapshots capture doctor regions_agree

.PHONY: test-distros test-newest-libc run-tests-on-libc $(RELEASES:%=test-on-%)
test-distros: $(RELEASES:%=test-on-%)

$(RELEASES:%=test-on-%): test-on-%:
	$(ENTER) --root $* deploy/install-deps.sh test
	$(ENTER) $* make demo
	$(ENTER) $* make test ONLY='$(ONLY)'

test-newest-libc:
	deploy/install-deps.sh test distros
	$(MAKE) --no-print-directory -j$(JOBS) run-tests-on-libc ONLY='$(or $(ONLY),$(LIBC_SUITES))'

run-tests-on-libc: test-programs
	tests/distros/fetch-libc.sh $(LIBC_RELEASE) $(BUILD)/libc/$(LIBC_RELEASE)
	tests/distros/with-libc.sh $(BUILD)/libc/$(LIBC_RELEASE) tests/run.sh $(JOBS) $(CHOSEN_SUITES)
