# Real Mach-O files for the symbol tests: from Xcode's tools on a Mac, and elsewhere from clang, lld and dsymutil.
# Without the tools nothing is built, and the tests skip.

SHAPES := tests/fixtures/symbols/shapes.cc
SHAPES_FLAGS := -O1 -fno-rtti -fno-exceptions -nostdinc -nostdinc++
MACHO := $(BUILD)/tests/macho

ifeq ($(OS),darwin)
MACHO_LINK_FLAGS :=
DSYMUTIL := dsymutil
LIPO := lipo
MACHO_STRIP := strip
MACHO_TOOLS := yes
else
llvm_tool = $(shell command -v "$$(clang -print-prog-name=$(1) 2>/dev/null)")
MACHO_LINK_FLAGS := -nostdlib -fuse-ld=lld
DSYMUTIL := $(call llvm_tool,dsymutil)
LIPO := $(call llvm_tool,llvm-lipo)
MACHO_STRIP := $(call llvm_tool,llvm-strip)
MACHO_TOOLS := $(and $(DSYMUTIL),$(LIPO),$(MACHO_STRIP),$(call llvm_tool,ld64.lld))
endif

# The stem is CPU-DWARF_VERSION. dsymutil 14 garbles DWARF 5, so that version is tested in ELF files.
macho_clang = clang -target $(firstword $(subst -, ,$*))-apple-macos13
$(MACHO)/%.o: $(SHAPES)
	@mkdir -p $(@D)
	$(macho_clang) $(SHAPES_FLAGS) -gdwarf-$(lastword $(subst -, ,$*)) -c -o $@ $<

$(MACHO)/%.program: $(MACHO)/%.o
	$(macho_clang) $(MACHO_LINK_FLAGS) -Wl,-e,_entry -o $@ $< 2>$@.log || { cat $@.log; exit 1; }
	$(DSYMUTIL) $@

# Only its exported names are left.
$(MACHO)/%.stripped: $(MACHO)/%.o
	$(macho_clang) $(MACHO_LINK_FLAGS) -dynamiclib -o $@ $<
	$(MACHO_STRIP) -x $@

$(MACHO)/fat: $(MACHO)/arm64-4.program $(MACHO)/x86_64-4.program
	$(LIPO) -create -output $@ $^

ifneq ($(MACHO_TOOLS),)
test-programs: $(addprefix $(MACHO)/,fat arm64-2.program x86_64-3.program arm64-4.stripped)
endif
