"""Read and write FASTA, GTF, VCF and genome browser tracks."""
