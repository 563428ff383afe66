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
