# The programs find the recorder relative to themselves, so an installed copy needs nothing from the checkout.

INSTALL_ROOT = $(DESTDIR)$(PREFIX)
PROGRAM_NAMES := $(notdir $(PROGRAMS))
# Under PREFIX. Debian's packages use other folders for these two.
ZSH_COMPLETIONS ?= share/zsh/site-functions
FISH_COMPLETIONS ?= share/fish/vendor_completions.d
BASH_COMPLETIONS := share/bash-completion/completions

# `install -d` would also change the mode of folders that exist.
.PHONY: install uninstall
install: all
	umask 022 && mkdir -p "$(INSTALL_ROOT)" && cd "$(INSTALL_ROOT)" && \
		mkdir -p bin include lib/vmsnap share/man/man1 share/doc/vmsnap \
		$(BASH_COMPLETIONS) $(ZSH_COMPLETIONS) $(FISH_COMPLETIONS)
	install -m 755 $(PROGRAMS) "$(INSTALL_ROOT)/bin"
	install -m 755 $(BUILD)/lib/vmsnap/* "$(INSTALL_ROOT)/lib/vmsnap"
	install -m 644 agent/recorder/abi/vmsnap.h "$(INSTALL_ROOT)/include"
	install -m 644 docs/*.md deploy/monitoring/*.yml "$(INSTALL_ROOT)/share/doc/vmsnap"
	install -m 644 deploy/completions/vmsnap.zsh "$(INSTALL_ROOT)/$(ZSH_COMPLETIONS)/_vmsnap"
	umask 022 && for name in $(PROGRAM_NAMES); do \
		$(BUILD)/bin/$$name --manual >"$(INSTALL_ROOT)/share/man/man1/$$name.1" && \
		install -m 644 deploy/completions/vmsnap.bash "$(INSTALL_ROOT)/$(BASH_COMPLETIONS)/$$name" && \
		install -m 644 deploy/completions/vmsnap.fish "$(INSTALL_ROOT)/$(FISH_COMPLETIONS)/$$name.fish" || exit 1; \
	done
	@echo "Installed vmagent and vmclient in $(INSTALL_ROOT)/bin"

# Keys and stored snapshots are not under PREFIX, and stay.
uninstall:
	rm -rf "$(INSTALL_ROOT)/lib/vmsnap" "$(INSTALL_ROOT)/share/doc/vmsnap"
	rm -f "$(INSTALL_ROOT)/include/vmsnap.h" "$(INSTALL_ROOT)/$(ZSH_COMPLETIONS)/_vmsnap"
	for name in $(PROGRAM_NAMES); do \
		rm -f "$(INSTALL_ROOT)/bin/$$name" "$(INSTALL_ROOT)/share/man/man1/$$name.1" \
			"$(INSTALL_ROOT)/$(BASH_COMPLETIONS)/$$name" "$(INSTALL_ROOT)/$(FISH_COMPLETIONS)/$$name.fish" || exit 1; \
	done

# Packages.
#
#   make dist            the last commit's source, as build/vmsnap-VERSION.tar.gz
#   make deb             a Debian package for this machine's release, as build/vmsnap_VERSION_ARCH.deb
#   make test-install    run the main job from that package and from a clone, as an ordinary user; and lintian

VERSION := $(shell sed -n 's/.*VMS_VERSION "\(.*\)"/\1/p' common/base/version.h)
TARBALL := $(BUILD)/vmsnap-$(VERSION).tar.gz
DEB = $(BUILD)/vmsnap_$(VERSION)_$(shell dpkg --print-architecture).deb
DEB_ROOT := $(BUILD)/deb

.PHONY: dist deb test-install
dist:
	@test -e .git || { echo 'make dist needs a git clone' >&2; exit 1; }
	@git diff --quiet HEAD || echo 'Changes that are not committed are left out.' >&2
	mkdir -p $(BUILD)
	git archive --prefix=vmsnap-$(VERSION)/ -o $(TARBALL) HEAD
	@echo 'Wrote $(TARBALL)'

deb:
	deploy/install-deps.sh deb
	rm -rf $(DEB_ROOT)
	$(MAKE) --no-print-directory -j$(JOBS) install DESTDIR=$(DEB_ROOT) PREFIX=/usr \
		ZSH_COMPLETIONS=share/zsh/vendor-completions >/dev/null
	deploy/debian/pack.sh $(DEB_ROOT) $(VERSION) $(DEB)

test-install: deb dist
	lintian --allow-root --fail-on error $(DEB)
	tests/check-install.sh $(DEB) $(TARBALL)
