# `make compat-fixture FIXTURE=v2` records this build's files and exchanges in tests/fixtures/compat. See docs/testing.md.

COMPAT_RELAY := $(BUILD)/tests/fixtures/compat/relay

$(COMPAT_RELAY): $(addprefix $(BUILD)/obj/,tests/fixtures/compat/relay.o tests/support/records.o common.a)
	@mkdir -p $(@D)
	$(LINK) $(COMMON_LIBS)

.PHONY: compat-fixture
compat-fixture: all $(COMPAT_RELAY)
	tests/fixtures/compat/record.sh $(BUILD) tests/fixtures/compat/$(FIXTURE)
