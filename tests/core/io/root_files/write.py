"""Write objects.root, whose branches uproot cannot write. Run it in this folder, with PyROOT.

Jet i of each tree has i + 1 particles. Its particle k has pT = 100 (i + 1) - 10 k, eta = 0.1 k, phi = i
and a mass of 0.5.
"""

import contextlib
import tempfile

import ROOT

with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    classes = "vector<TLorentzVector>;vector<ROOT::Math::PtEtaPhiMVector>"
    ROOT.gInterpreter.GenerateDictionary(classes, "vector;TLorentzVector.h;Math/Vector4D.h")

ROOT.gInterpreter.Declare("""
void write_objects(const char* path) {
    TFile file(path, "RECREATE");
    TTree objects("objects", ""), split("split", ""), leaves("leaves", ""), fixed("fixed", "");
    std::vector<TLorentzVector> particles;
    std::vector<ROOT::Math::PtEtaPhiMVector> polar;
    struct { int n; float values[3][3]; } counted;
    struct { float pt[3], eta[3], phi[3]; int event; } padded;
    objects.Branch("particles", &particles);
    split.Branch("particles", &polar);
    leaves.Branch("jet", &counted, "n/I:values[n][3]/F");
    fixed.Branch("constituents", &padded, "pt[3]/F:eta[3]/F:phi[3]/F:event/I");
    for (int i = 0; i < 3; i++) {
        particles.resize(i + 1);
        polar.resize(i + 1);
        counted.n = i + 1;
        padded = {};
        padded.event = 70 + i;
        for (int k = 0; k <= i; k++) {
            double pt = 100 * (i + 1) - 10 * k, eta = 0.1 * k;
            particles[k].SetPtEtaPhiM(pt, eta, i, 0.5);
            polar[k] = {pt, eta, double(i), 0.5};
            counted.values[k][0] = padded.pt[k] = pt;
            counted.values[k][1] = padded.eta[k] = eta;
            counted.values[k][2] = padded.phi[k] = i;
        }
        for (TTree* tree : {&objects, &split, &leaves, &fixed}) tree->Fill();
    }
    file.Write();
}
""")
ROOT.write_objects("objects.root")
