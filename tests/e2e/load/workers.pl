# workers.pl WORKERS: for each line `ROUND STEPS REQUESTS` on its input, shares that work out.
use strict;
use warnings;

sub put { open my $file, '>', $_[0] or die "$_[0]: $!"; print $file "[1]\n"; }

# Ten steps: nine file calls and a command, on names that never come again.
sub pass_ten {
    my ($worker, $name, $count) = @_;
    my $cached = "node_modules/.cache/$name";
    put $_ for "$cached.a", "$cached.b", "$cached.c", "made-$worker.json", "made-$worker.json";
    rename "$cached.a", "$cached.b" or die $!;
    truncate "$cached.b", 0 or die $!;
    unlink "$cached.b" or die $!;
    # Now and then a removal that is saved first.
    $count % 20 ? put "made-$worker.json" : unlink "made-$worker.json" or die $!;
    system('rm', "$cached.c") == 0 or die "rm $cached.c";
}

# The name says what becomes of the request: a yes, a no, or the end of its process.
sub request {
    my ($number) = @_;
    my $fate = qw(yes no left)[$number % 3];
    my $pid = open(my $said, '-|') // die $!;
    if (!$pid) { open STDERR, '>&', STDOUT; exec 'rm', "records/$fate-$number.json"; exit 126; }
    while (<$said>) { kill 'KILL', $pid if $fate eq 'left' && /A person must answer/; }
    close $said;
    ($? == 0) == ($fate eq 'yes') or die "request $number ended with $?";
}

my $workers = shift;
$| = 1;
print "ready\n";
while (<STDIN>) {
    my ($round, $steps, $requests) = split;
    for my $worker (0 .. $workers - 1) {
        next if fork // die $!;
        for (my $at = $worker; $at < $steps / 10; $at += $workers) { pass_ten $worker, "$round-$at", $at; }
        for (my $at = $worker; $at < $requests; $at += $workers) { request $round * $requests + $at; }
        exit 0;
    }
    my $failed = 0;
    $failed ||= $? while wait > 0;
    print "round $round ", $failed ? "failed" : "done", "\n";
}
