# Suites in an emulated machine with Debian 13 and its kernel. They are compiled here, against that system's libraries.
#
#   make test-arm64    with 16 KiB pages and pointer authentication
#   make test-amd64    for what this machine's kernel lacks, such as Yama
#   make test-yama     on amd64, the tests that need Yama, a step of the clock or hugetlb pages
#
# ONLY=word picks other suites, AS=root runs them as root, YAMA=1 sets Yama's scope, and RUN=command replaces them.

VMS ?= $(HOME)/.cache/vmsnap/vms
VM_CPUS := arm64 amd64
VM_SUITES := walk leaks hidden_pointers record run_ stops threads call_graph doctor
TRIPLET_arm64 := aarch64-linux-gnu
TRIPLET_amd64 := x86_64-linux-gnu
# As distributions build their packages.
VM_FLAGS_arm64 := -mbranch-protection=standard

# -B puts that system's C library ahead of the cross compiler's own.
vm_compiler = $(TRIPLET_$*)-$(1) --sysroot=$(VMS)/$*/root -B$(VMS)/$*/root/usr/lib/$(TRIPLET_$*) $(VM_FLAGS_$*) -Werror

.PHONY: $(VM_CPUS:%=test-%) run-in-vm
$(VM_CPUS:%=test-%): test-%:
	deploy/install-deps.sh vm-$*
	tests/vm/system.sh $* $(VMS)/$*
	$(MAKE) $(SUB_MAKE_FLAGS) BUILD=build/vm-$* VM_CPU=$* CC='$(call vm_compiler,gcc)' CXX='$(call vm_compiler,g++)' \
		AR=$(TRIPLET_$*)-ar CHECK_LIBS='-lcheck_pic -lsubunit -lm' ONLY='$(or $(ONLY),$(VM_SUITES))' run-in-vm

.PHONY: test-yama
test-yama:
	YAMA=1 $(MAKE) --no-print-directory test-amd64 ONLY='yama containers'
	AS=root $(MAKE) --no-print-directory test-amd64 ONLY=machine_settings

run-in-vm: test-programs
	tests/vm/run.sh $(VM_CPU) $(VMS)/$(VM_CPU) $(BUILD) $(or $(value RUN),tests/run.sh 1 $(CHOSEN_SUITES))
