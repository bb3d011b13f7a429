# Stands in for a node of vLLM, so that a start takes a second and can be made to fail. Debian's base image has Perl.
use IO::Socket::INET;
$| = 1;
my ($node) = "@ARGV" =~ /--node-rank (\d+)/;
my ($port) = "@ARGV" =~ /--port (\d+)/;
my ($head) = "@ARGV" =~ /--master-addr (\S+)/;
print "node $node is here\n";
if ($ENV{DIES} eq $node) { sleep 1; die "torch.OutOfMemoryError: CUDA out of memory.\n" }
sleep if $ENV{DIES} ne "" or $ENV{NEVER_READY};

# As in vLLM, a node loads once the other has joined it.
my $store = $node || IO::Socket::INET->new(LocalPort => 29501, Listen => 16, ReuseAddr => 1);
my $peer;
select undef, undef, undef, 0.1 until $peer = $node ? IO::Socket::INET->new("$head:29501") : $store->accept;
print "Loading weights took 0 seconds\n";
sleep if $node;

my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$port", Listen => 16, ReuseAddr => 1) or die $!;
while (my $client = $server->accept) {
  my $request = do { local $/ = "\r\n\r\n"; <$client> };
  read $client, my $body, $1 if $request =~ /Content-Length: (\d+)/i;
  my $status = $request =~ m{^GET /health |Bearer \Q$ENV{VLLM_API_KEY}\E} ? 200 : 401;
  print $client "HTTP/1.0 $status X\r\n\r\n", '{"data": [{"id": "small"}], "choices": [{"message": {"content": "Hi"}}]}';
  close $client;
}
