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
    system bin/"vmagent", "doctor", "--listen", "127.0.0.1:0"
  end
end
