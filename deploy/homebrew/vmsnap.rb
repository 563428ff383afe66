# Replace @REPOSITORY@ with the address of your clone; docs/install.md has the commands.
class Vmsnap < Formula
  desc "Shows where a running process's memory went, from another machine"
  homepage "@REPOSITORY@"
  head "@REPOSITORY@", using: :git, branch: "main"

  depends_on "jansson"
  depends_on :macos
  depends_on "mbedtls"
  depends_on "nng"
  depends_on "protobuf-c"
  depends_on "zstd"

  def install
    # The recorder has a slice for each CPU, and an -march for one of them would fail the others.
    ENV.permit_arch_flags
    ENV.delete "HOMEBREW_OPTFLAGS"
    system "make", "install", "PREFIX=#{prefix}", "BREW_PREFIX=#{HOMEBREW_PREFIX}"
  end

  def caveats
    <<~TEXT
      This vmagent is for your own processes. Do not run it as root: it loads libraries that you can write.
      For a root daemon, run `make static` and `sudo deploy/install-daemon.sh` in a clone.
    TEXT
  end

  test do
    ENV["VMSNAP_HOME"] = testpath/"state"
    assert_match(/^SHA256:/, shell_output("#{bin}/vmagent key"))
    assert_match(/arm64.*x86_64|x86_64.*arm64/, shell_output("lipo -archs #{lib}/vmsnap/libvmsnap-recorder.dylib"))
    system bin/"vmagent", "doctor", "--listen", "127.0.0.1:0"
  end
end
