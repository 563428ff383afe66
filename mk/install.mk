# The programs find the recorder relative to themselves, so an installed copy needs nothing from the checkout.

INSTALL_ROOT = $(DESTDIR)$(PREFIX)

.PHONY: install uninstall
install: all
	install -d "$(INSTALL_ROOT)/bin" "$(INSTALL_ROOT)/lib/vmsnap"
	install -m 755 $(PROGRAMS) "$(INSTALL_ROOT)/bin"
	install -m 755 $(BUILD)/lib/vmsnap/* "$(INSTALL_ROOT)/lib/vmsnap"
	@echo "Installed vmagent and vmclient in $(INSTALL_ROOT)/bin"

# Keys and stored snapshots are not under PREFIX, and stay.
uninstall:
	rm -f "$(INSTALL_ROOT)/bin/vmagent" "$(INSTALL_ROOT)/bin/vmclient"
	rm -rf "$(INSTALL_ROOT)/lib/vmsnap"
